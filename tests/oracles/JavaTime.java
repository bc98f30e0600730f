import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.text.ParseException;
import java.text.SimpleDateFormat;
import java.util.Date;
import java.util.Locale;
import java.util.TimeZone;

/**
 * Answers with Java's own SimpleDateFormat. A question is "print ZONE PATTERN MILLIS" or "parse ZONE PATTERN TEXT",
 * tab-separated.
 */
public class JavaTime {
  private static final Date START_OF_1941 = new Date(-915148800000L);

  public static void main(String[] arguments) throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      String[] question = line.split("\t", 4);
      SimpleDateFormat format = new SimpleDateFormat(question[2], Locale.US);
      format.setTimeZone(TimeZone.getTimeZone(question[1]));
      format.setLenient(false);
      format.set2DigitYearStart(START_OF_1941);
      try {
        boolean print = question[0].equals("print");
        System.out.println(
            print ? format.format(new Date(Long.parseLong(question[3]))) : format.parse(question[3]).getTime());
      } catch (ParseException refusal) {
        System.out.println("refused");
      }
    }
  }
}
